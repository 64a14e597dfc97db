# UCI Bike Sharing: hourly rentals and weather, given whether the day is a working day.
data:
  path: data/hour.csv
  time: [dteday, hr]
  values: [weathersit, temp, hum, windspeed, casual, registered]
  categorical: [weathersit, workingday]
  covariates: [workingday]
