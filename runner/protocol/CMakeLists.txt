cordon_library(cordon_protocol LINK cordon_base cordon_plugins Boost::json Boost::url)

cordon_add_subfolders()
