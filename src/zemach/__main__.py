"""`python -m zemach`."""

from zemach.cli import main

main()
