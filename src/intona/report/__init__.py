"""Results for people: the terminal table, the HTML report, and its tables and figures."""
