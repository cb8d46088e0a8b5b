_target_: fewlabel.readers.user_table.read_table
path: null  # CSV, TSV, xlsx, Parquet, ARFF, Stata, SPSS or SAS
label: null  # a column's name or position; blank cells are unlabelled
outcome: null  # classes, number or survival; null goes by the labels
event: null  # for survival, the column that says whose event was seen; the label is then the time
name: null  # in results; null takes the file's stem
id: null
group: null  # the column of subjects; null looks for one, and none keeps no groups
site: null  # the column of hospital, batch or scanner; never a feature
order: null  # the column of times; null looks for one, and none says that the cases are independent
text: null  # columns of free text, such as [report]
positive: null
classes: null
drop: null
