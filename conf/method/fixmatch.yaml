defaults:
  - ad_mil
  - /objective@objectives.fixmatch: fixmatch
