"""Intervals, scans and contours from the profile likelihood."""
