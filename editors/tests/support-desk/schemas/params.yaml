properties:
  long_text: {type: integer, description: A longer ticket goes to a person.}
  thrift: {type: number}
  plans:
    type: object
    additionalProperties:
      properties: {bonus: {type: number}}
      required: [bonus]
required: [long_text, thrift, plans]
