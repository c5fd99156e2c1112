"""What differs between languages: which one a text is in, and the terms by which it is matched."""
