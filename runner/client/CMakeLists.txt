cordon_library(cordon_client LINK cordon_protocol cordon_boost_net)

cordon_add_subfolders()
