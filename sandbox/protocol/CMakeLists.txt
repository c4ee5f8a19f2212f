cordon_library(cordon_wire LINK cordon_base)
