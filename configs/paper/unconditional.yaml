# Table 1 and Figure 3: windows of 24 steps, no conditions, scored against the training rows.
# For the other datasets add --data Energy, --data Sine, or --data MeteoSwiss --data.position false.
data:
  class_path: Stocks
  init_args:
    window: 24
    calendar: []
    split: none
