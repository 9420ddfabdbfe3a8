"""Results for people: terminal tables, figures and the HTML report."""
