"""The Python interface: whole analyses, and single fits of arrays."""
