export * from "@oncepost/core/index";
