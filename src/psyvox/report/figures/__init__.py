"""Draw the figures of the reports."""
