"""Values to features and back: codecs, the linear mean, and the spec that holds them."""
