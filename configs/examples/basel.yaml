# MeteoSwiss's homogenised daily record of Basel since 1864: minimum, mean and maximum temperature.
data:
  path: data/ogd-nbcn_bas_d_historical.csv
  time: reference_timestamp
  values: [ths200dn, ths200d0, ths200dx]
  order: [[ths200dn, ths200d0, ths200dx]]
  trend: true
