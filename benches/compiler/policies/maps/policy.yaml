format: 2
name: maps
description: Places a tenant's job in a cluster.
state:
  type: object
  properties:
    tenant: {type: string}
    region: {type: string}
    labels: {type: object, additionalProperties: {type: string}}
    load: {type: object, additionalProperties: {type: number}, description: By cluster. Some don't report.}
    tasks:
      type: array
      items:
        type: object
        properties: {resource: {type: string}, units: {type: integer}}
        required: [resource, units]
  required: [tenant, region, labels, load, tasks]
options: ../../data/maps/options.json
params: ../../data/maps/params.json
rules: [rules.rhai]
