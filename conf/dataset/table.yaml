_target_: fewlabel.readers.user_table.read_table
path: null  # CSV, TSV, xlsx, Parquet or ARFF
label: null  # a column's name or position; blank cells are unlabelled
name: null  # in results; null takes the file's stem
id: null
group: null  # null takes a case_id or patient_id column; none keeps no groups
site: null  # the column of hospital, batch or scanner; never a feature
positive: null
classes: null
drop: null
