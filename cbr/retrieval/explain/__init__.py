"""Why a case matched: its breakdown, its reasons and the excerpt of its text."""
