# The third research question: unconditional.yaml's protocol, with position and date as conditions.
data:
  class_path: MeteoSwiss
  init_args:
    window: 24
    calendar: [hour, day_of_year]
    split: none
