/** Whether a variable says where an installation's servers are, or how to get in. */
export function isServerSetting(name: string): boolean {
  return /^(KAFKA_|SCHEMA_REGISTRY_|(DATABASE|REDIS|ONCEPOST)_URL$|ONCEPOST_(ROOT_)?TOKEN$)/.test(name);
}
