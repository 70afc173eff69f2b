"""R model formulas, read by a grammar of our own. No part of a formula is run as code."""
