package main

var tryCalls = []string{"propose -m Tried --delete edit.txt", "try $ID -- git status", "!try $ID -- git nothing", "withdraw $ID"}
