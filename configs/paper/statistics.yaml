# Section 3.2.1 and Figure 5: each window's five statistics are its conditions.
data:
  class_path: MeteoSwiss
  init_args:
    window: 24
    position: false
    calendar: [hour] # windows start at any hour; the paper's are whole days
    statistics: [mean, std, min, max, median]
    split: days
