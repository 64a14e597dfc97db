# Daily prices as Yahoo Finance exports them. Weekends and holidays are closed, not missing.
data:
  path: data/GOOG.csv
  time: Date
  order: [[Low, Open, High], [Low, Close, High]]
  bounds: {Volume: [0, null]}
