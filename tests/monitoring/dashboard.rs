//! The dashboard's queries, with its variables filled in as Grafana would.

use serde_json::{Value, json};

use crate::stack::{Stack, repeat_until, trio};

const DASHBOARD: &str = include_str!("../../deploy/monitoring/dashboard.json");
const WHY_NOT: &str = "Why a primary cannot grant";
const NEED_A_FAULT: [&str; 2] = [WHY_NOT, "Warnings"];

/// Each panel's title with each of its queries.
fn queries(dashboard: &Value, group: &str) -> Vec<(String, String)> {
    let mut queries = Vec::new();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap().replace("$group", group);
            let title = panel["title"].as_str().unwrap().to_owned();
            queries.push((title, query.replace("$__rate_interval", "5s")));
        }
    }
    queries
}

#[test]
fn each_panel_shows_its_group_and_no_other() {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let mut nodes = trio();
    let (mut a, mut b) = (nodes[0].connect(), nodes[0].connect());
    let mut hand_over = || {
        a.call("LOCK.ACQUIRE k A 20 WAIT 9000");
        b.pipeline(["LOCK.ACQUIRE k B 1000 WAIT 9000", "LOCK.RELEASE k B"]);
    };
    let stack = Stack::watch(&nodes, &mut hand_over);

    let variable = &dashboard["templating"]["list"][1];
    let selector = variable["query"].as_str().unwrap();
    let selector = selector.strip_prefix("label_values(").unwrap();
    let selector = selector.strip_suffix(", group)").unwrap();
    let groups = stack.api("label/group/values", &[("match[]", selector)]);
    assert_eq!(groups, json!(["locks"]));

    let mut empty = queries(&dashboard, variable["allValue"].as_str().unwrap());
    empty.retain(|(title, _)| !NEED_A_FAULT.contains(&title.as_str()));
    repeat_until("each query has given numbers", || {
        hand_over();
        empty.retain(|(_, query)| {
            let values = stack.values(query);
            values.is_empty() || !values.iter().all(|value| value.is_finite())
        });
        println!("without numbers: {empty:?}");
        empty.is_empty()
    });

    let queries_of_group = queries(&dashboard, "locks");
    let shows = |panels: &[(&str, &[f64])]| {
        repeat_until(&format!("it shows {panels:?}"), || {
            panels.iter().all(|(title, values)| {
                let query = queries_of_group.iter().find(|it| it.0 == *title);
                stack.values(&query.unwrap().1) == *values
            })
        });
    };
    shows(&[
        ("Groups that cannot grant", &[0.0]),
        ("Nodes down", &[0.0]),
        ("Nodes that may still fail", &[1.0]),
        (WHY_NOT, &[]),
        ("Warnings", &[]),
    ]);
    nodes[2].kill();
    shows(&[("Nodes that may still fail", &[0.0]), ("Warnings", &[1.0])]);
    nodes[1].kill();
    shows(&[
        ("Groups that cannot grant", &[1.0]),
        ("Nodes down", &[2.0]),
        ("Nodes that may still fail", &[0.0]),
        (WHY_NOT, &[1.0]),
    ]);
    for (title, query) in queries(&dashboard, "another") {
        assert_eq!(stack.query(&query), [], "{title}");
    }
    nodes[0].kill();
    shows(&[("Groups that cannot grant", &[1.0]), ("Nodes down", &[3.0])]);
}
