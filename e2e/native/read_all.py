"""Lists every built-in kind through the typed Python client, which throws on an object that breaks its schema.

Prints the names that it read of each kind, and the error of each list that failed, as JSON.
"""

import inspect
import json

from kubernetes import client, config

config.load_kube_config()
names, errors = {}, {}
for api_name, api in inspect.getmembers(client, inspect.isclass):
    if not api_name.endswith(("V1Api", "V2Api")):
        continue
    for method_name, method in inspect.getmembers(api(), inspect.ismethod):
        if not method_name.startswith("list_") or "_namespaced_" in method_name or "with_http_info" in method_name:
            continue
        if method_name == "list_component_status":
            continue
        try:
            listed = method()
            names[f"{listed.api_version}/{listed.kind}"] = [item.metadata.name for item in listed.items]
        except Exception as error:
            errors[f"{api_name}.{method_name}"] = str(error)
print(json.dumps({"names": names, "errors": errors}))
