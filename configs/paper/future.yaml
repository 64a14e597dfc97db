# Future scenarios (Figure 4): one station's temperature, given the date and the year.
data:
  class_path: MeteoSwiss
  init_args:
    stations: [BAS]
    years: [1981, 2010]
    values: [temperature]
    position: false
    window: 24
    calendar: [hour, day_of_year]
    trend: true
