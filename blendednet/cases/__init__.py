"""What every aircraft dataset shares, from a surface file to the rows of its views."""
