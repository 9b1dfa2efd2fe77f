"""Cases at rest: the backend as the system of record, and the columns kept from it."""
