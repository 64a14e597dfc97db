# UCR ECG5000: one labelled heartbeat per row. The label becomes a condition.
data:
  path: data/ECG5000_TRAIN.txt
  series_per_row: true
