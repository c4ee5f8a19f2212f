cordon_library(cordon_files LINK cordon_host cordon_wire)
