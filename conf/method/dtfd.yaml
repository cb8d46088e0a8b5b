defaults:
  - ad_mil
  - override /aggregator@aggregator: dtfd
