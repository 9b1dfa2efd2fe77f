"""How unusual a query is: the share of cases that lie nearer to another than it does to any."""
