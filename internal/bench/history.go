package main

var historyScenarios []scenario
