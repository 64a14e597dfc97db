# Generalized prediction (Tables 2 and 3): position and date are conditions; days are held out.
data:
  class_path: MeteoSwiss
  init_args:
    window: 24
    calendar: [hour, day_of_year]
    split: days
