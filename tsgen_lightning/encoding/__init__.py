"""Values to features and back: codecs, rules, extremes, levels, and the spec of them all."""
