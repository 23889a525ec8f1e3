#!/bin/sh
tr a-z "$1"
