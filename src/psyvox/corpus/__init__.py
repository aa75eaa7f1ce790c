"""The meaning of a table: recordings, speakers, targets, rating scales and visits."""
