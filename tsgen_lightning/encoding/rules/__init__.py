"""Rules that hold in the training rows, and so in every row of the output."""
