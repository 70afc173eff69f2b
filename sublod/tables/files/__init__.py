"""File formats. Each reader turns bytes into sheets of text, and knows nothing of layouts."""
