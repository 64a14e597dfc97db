# UCI Air Quality: semicolons, decimal commas, date and hour apart, -200 for missing.
data:
  path: data/AirQualityUCI.csv
  time: [Date, Time]
  missing: [-200]
