"""What advice is, in plain loops. It shares no code with the engine. Start at `advice.py`.

It takes features and no text, one partition, and ticks for times. It leaves out the shortcuts that
the engine takes by a hash of the cases, and an assertion stops a test that would need one.
"""
