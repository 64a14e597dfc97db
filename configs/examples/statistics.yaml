# The bundled weather's temperature, given the lowest and the highest value of each 24 hours.
data:
  class_path: Weather
  init_args:
    values: [temperature]
    statistics: [min, max]
