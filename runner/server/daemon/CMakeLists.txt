cordon_program(cordond bin LINK cordon_api)
