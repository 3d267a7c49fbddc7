//! The Scenario's JSON Schema, for editors.

use serde_json::{Map, Value, json};

use super::scenario::SCENARIO;
use super::shape::{Others, Shape, Struct};

pub fn schema() -> String {
    let mut definitions = Map::new();
    let mut schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "zonesim Scenario"});
    if let (Some(schema), Value::Object(root)) = (schema.as_object_mut(), object(&SCENARIO, &mut definitions)) {
        schema.extend(root);
        schema.insert("required".into(), json!(["apiVersion", "kind"]));
        schema.insert("definitions".into(), definitions.into());
    }
    format!("{schema:#}")
}

fn object(of: &Struct, definitions: &mut Map<String, Value>) -> Value {
    let mut properties = Map::new();
    for field in of.fields {
        // In this draft, a description beside a reference would be ignored.
        let mut schema = match describe(field.shape, definitions) {
            reference if reference.get("$ref").is_some() => json!({"allOf": [reference]}),
            schema => schema,
        };
        if !field.description.is_empty() {
            schema["description"] = field.description.into();
        }
        properties.insert(field.name.into(), schema);
    }
    json!({"type": "object", "properties": properties, "additionalProperties": !matches!(of.others, Others::Refused)})
}

fn describe(shape: Shape, definitions: &mut Map<String, Value>) -> Value {
    match shape {
        Shape::String => json!({"type": ["string", "null"]}),
        Shape::Integer => json!({"type": "integer"}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::IntOrString => json!({"type": ["integer", "string"]}),
        Shape::Quantity | Shape::Number => json!({"type": ["number", "string"]}),
        Shape::Text => json!({"type": ["string", "number", "boolean"]}),
        Shape::Choice(options) => json!({"enum": options}),
        Shape::Count => json!({"type": "integer", "minimum": 0}),
        Shape::List(item) => json!({"type": "array", "items": describe(*item, definitions)}),
        Shape::Map(item) => json!({"type": "object", "additionalProperties": describe(*item, definitions)}),
        Shape::Either(one, other) => json!({"anyOf": [describe(*one, definitions), describe(*other, definitions)]}),
        Shape::Embedded => json!({"type": ["string", "object"]}),
        Shape::Unmodelled(warning) => json!({"description": warning}),
        Shape::Struct(of) if matches!(of.others, Others::Refused) => {
            if !definitions.contains_key(of.name) {
                let definition = object(of, definitions);
                definitions.insert(of.name.into(), definition);
            }
            json!({"$ref": format!("#/definitions/{}", of.name)})
        }
        Shape::Struct(of) => object(of, definitions),
    }
}
