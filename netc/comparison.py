from netc.report.comparison import relative_error as relative_error
