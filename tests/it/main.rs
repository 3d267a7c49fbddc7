//! Tests of the real binary, a file for each topic.

mod autoscaler;
mod cli;
mod conformance;
mod controllers;
mod controllers_recorded;
mod docs;
mod elastic;
mod explain;
mod inputs;
mod layers;
mod load;
mod nodes;
mod objects;
mod outputs;
mod recorded;
mod report;
mod run;
mod scenarios;
mod studies;
mod support;
