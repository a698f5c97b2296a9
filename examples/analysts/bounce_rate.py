"""Prints the bounce rate of each template for each day (UTC) on which its mail was accepted."""

import os
from collections import Counter

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

topic = os.environ.get("ONCEPOST_TOPIC_PREFIX", "oncepost") + ".projections.messages"
decode = AvroDeserializer(SchemaRegistryClient({"url": os.environ["SCHEMA_REGISTRY_URL"]}))
context = SerializationContext(topic, MessageField.VALUE)
consumer = Consumer({
    "bootstrap.servers": os.environ["KAFKA_BROKERS"],
    "group.id": "bounce-rate",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
})

unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
if not unread:
    raise SystemExit(f"There is no topic {topic}.")
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])

messages = {}
while unread:
    record = consumer.poll(30)
    if record is None:
        raise SystemExit("Kafka did not answer.")
    if record.error() and record.error().code() == KafkaError._PARTITION_EOF:
        unread.discard(record.partition())
    elif record.error():
        raise KafkaException(record.error())
    elif record.value() is None:  # A tombstone: the person was erased.
        messages.pop(record.key(), None)
    else:
        message = decode(record.value(), context)
        if message["revision"] >= messages.get(record.key(), message)["revision"]:
            messages[record.key()] = message
consumer.close()

sent, bounced = Counter(), Counter()
for message in messages.values():
    if message["accepted_at"] and message["template"]:
        group = (message["accepted_at"].date(), message["template"])
        sent[group] += 1
        bounced[group] += message["transport"] == "bounced"

print("day,template,sent,bounced,rate")
for (day, template), count in sorted(sent.items()):
    print(f"{day},{template},{count},{bounced[day, template]},{bounced[day, template] / count:.1%}")
