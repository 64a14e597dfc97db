# UCI Bike Sharing: hourly rentals, given the weather and whether the day is a working day.
data:
  path: data/hour.csv
  time: [dteday, hr]
  values: [cnt]
  covariates: [temp, hum, weathersit, workingday]
  categorical: [weathersit, workingday]
