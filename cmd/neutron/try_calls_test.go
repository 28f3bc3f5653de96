package main

var tryCalls []string
