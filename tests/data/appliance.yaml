# A few operations in the style of VCF Automation, with the traps that its real documents hold.
openapi: 3.0.1
info: { title: Test appliance, version: 2021-07-15 }
servers: [{ url: "https://127.0.0.1:1/never" }]
paths:
  /iaas/api/machines:
    get:
      operationId: getMachines
      summary: Get machines
      responses: { 200: { content: { "*/*": { schema: { $ref: "#/components/schemas/Page" } } } } }
    post:
      operationId: createMachine
      parameters: [{ name: apiVersion, in: query, required: true, schema: { type: string } }]
      requestBody: &machine { content: { application/json: { schema: { $ref: "#/components/schemas/Machine" } } } }
  /iaas/api/machines/{id}:
    parameters: [&id { name: id, in: path, schema: { type: string } }]
    get: { operationId: getMachineUsingGET_2 }
    patch: { operationId: updateMachine, requestBody: *machine }
    put: { operationId: replaceMachine, requestBody: *machine }
    delete:
      operationId: deleteMachine
      parameters: [{ name: forceDelete, in: query, schema: { type: boolean } }]
  /iaas/api/machines/search: { get: { operationId: search } }
  /iaas/api/machines/{id}/operations/power-off: { post: { operationId: powerOffMachine, summary: Power off a machine } }
  /iaas/api/machines/{id}/operations/delete: { post: { operationId: scrapMachine } }
  /iaas/api/machines/{id}/operations/note: { post: { operationId: noteMachine } }
  /catalog/api/items/{id}/request:
    post:
      operationId: requestCatalogItemInstancesUsingPOST_1
      requestBody:
        content:
          application/json:
            schema:
              properties:
                projectId: { type: string }
                bulkRequestCount: { type: integer }
                inputs: { type: object }
  /deployment/api/deployments:
    get:
      operationId: getDeployments
      parameters:
        - { name: $filter, in: query, schema: { type: string } }
        - { name: filter, in: query, schema: { type: array, items: { type: string } } }
        - { name: Authorization, in: header, schema: { type: string } }
        - { name: X-VMWARE-VCLOUD-TENANT-CONTEXT, in: header, schema: { type: string } }
        - { name: A name that is a sentence., in: header, schema: { type: string } }
      responses: { 200: { content: { application/json: { schema: { $ref: "#/components/schemas/Page" } } } } }
  /deployment/api/deployments/{deploymentId}:
    get: { operationId: getDeployment }
    delete: { operationId: deleteDeployment }
  /deployment/api/deployments/{deploymentId}/requests:
    post: { operationId: submitAction, requestBody: &any { content: { application/json: { schema: { type: object } } } } }
  /blueprint/api/blueprint-requests:
    post:
      operationId: createBlueprintRequest
      requestBody: { content: { application/json: { schema: { properties: { plan: { type: boolean } } } } } }
  /blueprint/api/blueprint-validation: { post: { operationId: validateBlueprint, requestBody: *any } }
  /policy/api/policies:
    post: { operationId: dryRunPolicyUsingPOST_2, parameters: [{ name: dryRun, in: query, schema: { type: string } }] }
  /approval/api/approvals/action: { post: { operationId: approve } }
  /abx/api/resources/action-secrets/{id}: { get: { operationId: getById } }
  /event-broker/api/topics: { get: { operationId: getAllEventTopics } }
  /icon/api/icons:
    post:
      operationId: upload_2
      requestBody: { content: { multipart/form-data: { schema: { properties: { file: { type: string, format: binary } } } } } }
  /cloudapi/1.0.0/vdcs: { get: { operationId: queryVdcs, parameters: [{ name: page, in: query, required: true, schema: { type: integer, default: 1 } }] } }
  "/cloudapi/1.0.0/vdcs/{id:((?!provider|current).)+}":
    get: { operationId: getVdc }
    delete: { operationId: deleteVdc }
  /iaas/api/broken: { post: { requestBody: { $ref: "#/components/nothing" } } }
  /iaas/api/remote: { post: { requestBody: { $ref: "https://127.0.0.1:1/remote.json#/a" } } }
components:
  schemas:
    Page: { properties: { content: { type: array } } }
    Named:
      properties:
        id: { type: string, readOnly: true }
        name: { type: string }
    Machine:
      allOf:
        - $ref: "#/components/schemas/Named"
        - properties:
            cpuCount: { type: integer, minimum: 1 }
            description: { type: string }
            powerState: { type: string, enum: [ON, OFF] }
            password: { type: string }
            machineCount: { type: integer }
            $ref: { type: string }
            disks: { type: array, items: { properties: { sizeGb: { type: integer } } } }
            twin: { $ref: "#/components/schemas/Machine" }
