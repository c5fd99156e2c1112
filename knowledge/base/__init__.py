"""What all three packages share: errors, base settings, the database and the handling of text."""
