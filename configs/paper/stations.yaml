# Station interpolation (Table 3): position and date are conditions; stations are held out.
data:
  class_path: MeteoSwiss
  init_args:
    window: 24
    calendar: [hour, day_of_year]
    split: series
