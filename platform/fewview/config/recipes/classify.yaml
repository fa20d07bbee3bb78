# Our best settings for classification. They are the defaults of every key.
task: classify
