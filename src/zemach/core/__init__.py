"""Parameters, expressions, tables and errors: what every other layer stands on."""
