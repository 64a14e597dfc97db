# Real hourly weather at 15 German stations, bundled with the package (docs/datasets.md).
# The model learns it from longitude, latitude, altitude, hour and day of year.
data:
  class_path: Weather
  init_args:
    window: 24
