PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE absorbed_roots (
	id INTEGER NOT NULL,
	root_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	volume TEXT,
	photo_ids JSON,
	PRIMARY KEY (id),
	FOREIGN KEY(root_id) REFERENCES roots (id) ON DELETE CASCADE
);
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "alembic_version" VALUES('0008');
CREATE TABLE analyses (
	photo_id INTEGER NOT NULL,
	analyzer TEXT NOT NULL,
	version TEXT NOT NULL,
	PRIMARY KEY (photo_id, analyzer),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE ancestry (
	tag_id INTEGER NOT NULL,
	ancestor_id INTEGER NOT NULL,
	PRIMARY KEY (tag_id, ancestor_id)
)
 WITHOUT ROWID

;
INSERT INTO "ancestry" VALUES(1,1);
INSERT INTO "ancestry" VALUES(2,1);
INSERT INTO "ancestry" VALUES(2,2);
INSERT INTO "ancestry" VALUES(3,1);
INSERT INTO "ancestry" VALUES(3,2);
INSERT INTO "ancestry" VALUES(3,3);
INSERT INTO "ancestry" VALUES(4,1);
INSERT INTO "ancestry" VALUES(4,2);
INSERT INTO "ancestry" VALUES(4,4);
INSERT INTO "ancestry" VALUES(5,1);
INSERT INTO "ancestry" VALUES(5,5);
INSERT INTO "ancestry" VALUES(6,6);
INSERT INTO "ancestry" VALUES(7,6);
INSERT INTO "ancestry" VALUES(7,7);
INSERT INTO "ancestry" VALUES(8,8);
INSERT INTO "ancestry" VALUES(9,8);
INSERT INTO "ancestry" VALUES(9,9);
INSERT INTO "ancestry" VALUES(10,8);
INSERT INTO "ancestry" VALUES(10,10);
INSERT INTO "ancestry" VALUES(11,11);
INSERT INTO "ancestry" VALUES(12,12);
INSERT INTO "ancestry" VALUES(13,12);
INSERT INTO "ancestry" VALUES(13,13);
INSERT INTO "ancestry" VALUES(15,15);
INSERT INTO "ancestry" VALUES(16,15);
INSERT INTO "ancestry" VALUES(16,16);
CREATE TABLE best_suggestions (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	score FLOAT NOT NULL,
	PRIMARY KEY (photo_id)
);
INSERT INTO "best_suggestions" VALUES(1,2,0.9);
INSERT INTO "best_suggestions" VALUES(3,5,0.8);
CREATE TABLE block_versions (
	block INTEGER NOT NULL,
	version INTEGER NOT NULL,
	PRIMARY KEY (block)
);
INSERT INTO "block_versions" VALUES(0,-4822524827583091544);
CREATE TABLE caption_words (
	photo_id INTEGER NOT NULL,
	words TEXT NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE decisions (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	yes BOOLEAN NOT NULL,
	made_ms INTEGER DEFAULT 0 NOT NULL,
	asked BOOLEAN DEFAULT 0 NOT NULL,
	PRIMARY KEY (photo_id, tag_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "decisions" VALUES(1,16,1,1798911065919,0);
INSERT INTO "decisions" VALUES(3,5,0,1798911065942,0);
INSERT INTO "decisions" VALUES(3,9,1,1798911065979,0);
CREATE TABLE face_decisions (
	photo_id INTEGER NOT NULL,
	box INTEGER NOT NULL,
	tag_id INTEGER,
	appearance TEXT NOT NULL,
	made_ms INTEGER NOT NULL,
	PRIMARY KEY (photo_id, box),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE face_labels (
	face_id INTEGER NOT NULL,
	source INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	confidence FLOAT NOT NULL,
	runner_up_id INTEGER NOT NULL,
	PRIMARY KEY (face_id),
	FOREIGN KEY(face_id) REFERENCES faces (id) ON DELETE CASCADE
);
CREATE TABLE face_rejections (
	photo_id INTEGER NOT NULL,
	box INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	appearance TEXT NOT NULL,
	made_ms INTEGER NOT NULL,
	PRIMARY KEY (photo_id, box, tag_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE face_state (
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY ("key")
);
CREATE TABLE faces (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	photo_id INTEGER NOT NULL,
	box INTEGER NOT NULL,
	is_clear BOOLEAN DEFAULT 0 NOT NULL,
	embedding BLOB NOT NULL,
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE file_faces (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	box INTEGER NOT NULL,
	PRIMARY KEY (photo_id, tag_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE file_keywords (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	in_sidecar BOOLEAN NOT NULL,
	PRIMARY KEY (photo_id, tag_id, in_sidecar),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "file_keywords" VALUES(1,13,1);
CREATE TABLE file_metadata (
	photo_id INTEGER NOT NULL,
	base TEXT NOT NULL,
	merged TEXT NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE folders (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	root_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	UNIQUE (root_id, path),
	FOREIGN KEY(root_id) REFERENCES roots (id) ON DELETE CASCADE
);
INSERT INTO "folders" VALUES(1,1,'2024/Rome');
INSERT INTO "folders" VALUES(3,1,'');
CREATE TABLE former_keys (
	"key" TEXT NOT NULL,
	tag_id INTEGER,
	PRIMARY KEY ("key"),
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE SET NULL
)
 WITHOUT ROWID

;
INSERT INTO "former_keys" VALUES('|blurry',NULL);
CREATE TABLE former_names (
	path TEXT NOT NULL,
	tag_id INTEGER,
	PRIMARY KEY (path),
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE SET NULL
)
 WITHOUT ROWID

;
INSERT INTO "former_names" VALUES('blurry',NULL);
INSERT INTO "former_names" VALUES('animals|dog',2);
INSERT INTO "former_names" VALUES('dog',2);
INSERT INTO "former_names" VALUES('animals|dog|labrador',3);
INSERT INTO "former_names" VALUES('animals|dog|poodle',4);
CREATE TABLE keyword_snapshots (
	photo_id INTEGER NOT NULL,
	tag_digest INTEGER,
	suggested_ids TEXT,
	metadata_digest TEXT,
	snapshot TEXT,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
INSERT INTO "keyword_snapshots" VALUES(1,NULL,NULL,NULL,NULL);
INSERT INTO "keyword_snapshots" VALUES(2,NULL,NULL,NULL,NULL);
INSERT INTO "keyword_snapshots" VALUES(3,NULL,NULL,NULL,NULL);
CREATE TABLE live_photo_identifiers (
	photo_id INTEGER NOT NULL,
	identifier TEXT NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE metadata_decisions (
	photo_id INTEGER NOT NULL,
	field TEXT NOT NULL,
	value TEXT NOT NULL,
	made_ms INTEGER NOT NULL,
	PRIMARY KEY (photo_id, field),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE mounts (
	root_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	volume TEXT,
	is_link BOOLEAN DEFAULT 0 NOT NULL,
	PRIMARY KEY (root_id, path),
	FOREIGN KEY(root_id) REFERENCES roots (id) ON DELETE CASCADE
);
CREATE TABLE outdated_keywords (
	photo_id INTEGER NOT NULL,
	in_sidecar BOOLEAN NOT NULL,
	path TEXT NOT NULL,
	stand_in_id INTEGER,
	PRIMARY KEY (photo_id, in_sidecar, path),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE photo_metadata (
	photo_id INTEGER NOT NULL,
	rating INTEGER,
	flag TEXT,
	label TEXT,
	title TEXT,
	caption TEXT,
	camera TEXT,
	lens TEXT,
	latitude FLOAT,
	longitude FLOAT,
	sublocation TEXT,
	city TEXT,
	region TEXT,
	country TEXT,
	country_code TEXT,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE photo_places (
	photo_id INTEGER NOT NULL,
	place_id INTEGER,
	source TEXT NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(place_id) REFERENCES places (id)
);
CREATE TABLE photos (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	folder_id INTEGER NOT NULL,
	name TEXT NOT NULL,
	name_order BLOB,
	missing BOOLEAN DEFAULT 0 NOT NULL,
	primary_id INTEGER,
	taken TEXT,
	size INTEGER NOT NULL,
	mtime_ns INTEGER NOT NULL,
	ctime_ns INTEGER DEFAULT 0 NOT NULL,
	added_ms INTEGER DEFAULT 0 NOT NULL,
	date TEXT GENERATED ALWAYS AS (coalesce(taken, strftime('%Y-%m-%dT%H:%M:%S', mtime_ns / 1000000000, 'unixepoch'))) STORED,
	sidecars TEXT,
	width INTEGER,
	height INTEGER,
	content TEXT NOT NULL,
	appearance BLOB,
	stamp_id INTEGER, original_time TEXT, reader_version INTEGER DEFAULT 0 NOT NULL,
	FOREIGN KEY(folder_id) REFERENCES folders (id) ON DELETE CASCADE,
	FOREIGN KEY(primary_id) REFERENCES photos (id) ON DELETE SET NULL,
	FOREIGN KEY(stamp_id) REFERENCES stamps (id)
);
INSERT INTO "photos" VALUES(1,1,'a.jpg',X'61016A7067',0,NULL,'2024-05-17T14:03:09',1,0,0,0,NULL,4000,3000,'00000000000000000000000000000000',NULL,1,'2024-05-17T14:03:09',0);
INSERT INTO "photos" VALUES(2,1,'a.nef',X'61016E6566',0,1,'2024-05-17T14:03:09',1,0,0,0,NULL,NULL,NULL,'00000000000000000000000000000000',NULL,NULL,'2024-05-17T14:03:09',0);
INSERT INTO "photos" VALUES(3,3,'图片.jpg',X'E59BBEE78987016A7067',0,NULL,NULL,1,0,0,0,NULL,NULL,NULL,'00000000000000000000000000000000',NULL,NULL,NULL,0);
CREATE TABLE places (
	id INTEGER NOT NULL,
	location TEXT NOT NULL,
	city TEXT NOT NULL,
	region TEXT NOT NULL,
	country TEXT NOT NULL,
	country_code TEXT NOT NULL,
	search_key TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (search_key, location, city, region, country, country_code)
);
CREATE TABLE problems (
	id INTEGER NOT NULL,
	path TEXT NOT NULL,
	kind TEXT NOT NULL,
	cause TEXT NOT NULL,
	root_id INTEGER,
	photo_id INTEGER,
	size INTEGER,
	mtime_ns INTEGER,
	PRIMARY KEY (id),
	UNIQUE (path, kind),
	FOREIGN KEY(root_id) REFERENCES roots (id) ON DELETE CASCADE,
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE removed_photos (
	id INTEGER NOT NULL,
	former_id INTEGER NOT NULL,
	content TEXT NOT NULL,
	path TEXT NOT NULL,
	max_photo_id INTEGER NOT NULL,
	inherited BOOLEAN DEFAULT 0 NOT NULL,
	row_set TEXT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE reviews (
	photo_id INTEGER NOT NULL,
	tag_set_id INTEGER NOT NULL,
	made_ms INTEGER NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_set_id) REFERENCES tag_sets (id)
);
INSERT INTO "reviews" VALUES(3,1,1798911065980);
CREATE TABLE roots (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	path TEXT NOT NULL,
	volume TEXT,
	offline BOOLEAN DEFAULT 0 NOT NULL,
	picked BOOLEAN DEFAULT 0 NOT NULL
);
INSERT INTO "roots" VALUES(1,'/photos',NULL,0,0);
CREATE TABLE saved_searches (
	folded_name TEXT NOT NULL,
	name TEXT NOT NULL,
	"query" TEXT NOT NULL,
	PRIMARY KEY (folded_name)
);
INSERT INTO "saved_searches" VALUES('rex abroad','Rex abroad','Rex Trips date:2024');
CREATE TABLE settings (
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY ("key")
);
INSERT INTO "settings" VALUES('strictness','0.6');
INSERT INTO "settings" VALUES('concepts','{"animals": [null, [], []], "dog": ["animals", ["pooch"], []], "labrador": ["dog", [], []], "poodle": ["dog", [], []], "cat": ["animals", [], []], "food": [null, [], []], "hot dog": ["food", [], []], "places": [null, [], []], "beach": ["places", ["seaside"], []], "park": ["places", [], []], "black and white": [null, [], []]}');
INSERT INTO "settings" VALUES('tags_revision','"60f1e57c50226ed8a3e9cbde"');
INSERT INTO "settings" VALUES('name_repair_due','false');
INSERT INTO "settings" VALUES('vocabulary','3117009896');
CREATE TABLE stamps (
	id INTEGER NOT NULL,
	model_version TEXT NOT NULL,
	tag_set TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (model_version, tag_set)
);
INSERT INTO "stamps" VALUES(1,'first','tags');
CREATE TABLE suggestions (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	score FLOAT NOT NULL,
	PRIMARY KEY (photo_id, tag_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "suggestions" VALUES(1,2,0.9);
INSERT INTO "suggestions" VALUES(1,3,0.75);
INSERT INTO "suggestions" VALUES(3,5,0.8);
INSERT INTO "suggestions" VALUES(3,9,0.7);
INSERT INTO "suggestions" VALUES(1,10,0.55);
CREATE TABLE tag_sets (
	id INTEGER NOT NULL,
	tag_ids TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (tag_ids)
);
INSERT INTO "tag_sets" VALUES(1,'[12, 13, 14, 15, 16]');
CREATE TABLE tags (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	"key" TEXT NOT NULL,
	name TEXT NOT NULL,
	parent_id INTEGER,
	synonyms JSON DEFAULT '[]' NOT NULL,
	prompt TEXT,
	threshold FLOAT,
	built_in BOOLEAN DEFAULT 0 NOT NULL,
	own BOOLEAN DEFAULT 0 NOT NULL,
	named BOOLEAN DEFAULT 0 NOT NULL,
	placed BOOLEAN DEFAULT 0 NOT NULL,
	suggestable BOOLEAN DEFAULT 0 NOT NULL,
	never_suggest BOOLEAN DEFAULT 0 NOT NULL,
	exported BOOLEAN DEFAULT 1 NOT NULL,
	UNIQUE ("key"),
	FOREIGN KEY(parent_id) REFERENCES tags (id)
);
INSERT INTO "tags" VALUES(1,'animals','Animals',NULL,'[]',NULL,NULL,1,0,0,0,0,0,1);
INSERT INTO "tags" VALUES(2,'dog','Hund',1,'["pooch"]',NULL,NULL,1,0,1,0,1,0,1);
INSERT INTO "tags" VALUES(3,'labrador','Labrador',2,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(4,'poodle','Poodle',2,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(5,'cat','Cat',1,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(6,'food','Food',NULL,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(7,'hot dog','Hot dog',6,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(8,'places','Places',NULL,'[]',NULL,NULL,1,0,0,0,0,0,1);
INSERT INTO "tags" VALUES(9,'beach','Beach',8,'["seaside"]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(10,'park','Park',8,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(11,'black and white','Black and white',NULL,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(12,'|trips','Trips',NULL,'[]',NULL,NULL,0,1,1,1,0,0,1);
INSERT INTO "tags" VALUES(13,'|trips|rome','Rome',12,'[]',NULL,NULL,0,1,1,1,0,0,1);
INSERT INTO "tags" VALUES(15,'|family','Family',NULL,'[]',NULL,NULL,0,1,1,1,0,0,1);
INSERT INTO "tags" VALUES(16,'|family|rex','Rex',15,'[]',NULL,NULL,0,1,1,1,0,0,1);
CREATE TABLE uncertain_matches (
	photo_id INTEGER NOT NULL,
	source_id INTEGER NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(source_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE undo_rows (
	id INTEGER NOT NULL,
	step_id INTEGER NOT NULL,
	table_name TEXT NOT NULL,
	"key" TEXT NOT NULL,
	old TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "undo_rows" VALUES(1,1,'decisions','[1,16]',NULL);
INSERT INTO "undo_rows" VALUES(2,1,'tags','[15]',NULL);
INSERT INTO "undo_rows" VALUES(3,1,'tags','[16]',NULL);
INSERT INTO "undo_rows" VALUES(4,2,'decisions','[3,5]',NULL);
INSERT INTO "undo_rows" VALUES(5,3,'decisions','[3,9]',NULL);
INSERT INTO "undo_rows" VALUES(6,3,'reviews','[3]',NULL);
INSERT INTO "undo_rows" VALUES(7,4,'former_names','["dog"]',NULL);
INSERT INTO "undo_rows" VALUES(8,4,'former_names','["animals|dog"]',NULL);
INSERT INTO "undo_rows" VALUES(9,4,'former_names','["animals|dog|labrador"]',NULL);
INSERT INTO "undo_rows" VALUES(10,4,'former_names','["animals|dog|poodle"]',NULL);
INSERT INTO "undo_rows" VALUES(11,4,'tags','[2]','{"name": "Dog", "named": false}');
INSERT INTO "undo_rows" VALUES(12,5,'former_names','["blurry"]',NULL);
INSERT INTO "undo_rows" VALUES(13,5,'former_names','["blurry"]','["blurry",null]');
INSERT INTO "undo_rows" VALUES(14,5,'former_names','["blurry"]',NULL);
INSERT INTO "undo_rows" VALUES(15,5,'former_keys','["|blurry"]',NULL);
INSERT INTO "undo_rows" VALUES(16,5,'file_keywords','[1,14,1]','[1,14,1]');
INSERT INTO "undo_rows" VALUES(17,5,'tags','[14]','{"id": 14, "key": "|blurry", "name": "Blurry", "parent_id": null, "synonyms": [], "prompt": null, "threshold": null, "built_in": false, "own": true, "named": true, "placed": true, "suggestable": false, "never_suggest": false, "exported": true}');
CREATE TABLE undo_steps (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	label TEXT NOT NULL,
	undone BOOLEAN DEFAULT 0 NOT NULL,
	rows INTEGER DEFAULT 0 NOT NULL
);
INSERT INTO "undo_steps" VALUES(1,'Add Rex to 1 photo',0,3);
INSERT INTO "undo_steps" VALUES(2,'Reject Cat on 1 photo',0,1);
INSERT INTO "undo_steps" VALUES(3,'Mark 1 photo as reviewed',0,2);
INSERT INTO "undo_steps" VALUES(4,'Rename Dog to Hund',0,5);
INSERT INTO "undo_steps" VALUES(5,'Delete Blurry',0,6);
CREATE TABLE video_scenes (
	photo_id INTEGER NOT NULL,
	start_ms INTEGER NOT NULL,
	end_ms INTEGER NOT NULL,
	frame_hash TEXT NOT NULL,
	confidences JSON NOT NULL,
	PRIMARY KEY (photo_id, start_ms),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE videos (
	photo_id INTEGER NOT NULL,
	duration FLOAT NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE INDEX ix_tags_parent_id ON tags (parent_id);
CREATE INDEX undo_rows_by_step ON undo_rows (step_id, table_name);
CREATE INDEX ix_former_names_tag_id ON former_names (tag_id);
CREATE INDEX ix_former_keys_tag_id ON former_keys (tag_id);
CREATE INDEX photos_by_date ON photos (date);
CREATE INDEX photos_missing ON photos (missing) WHERE missing = 1;
CREATE UNIQUE INDEX photos_present ON photos (folder_id, name) WHERE missing = 0;
CREATE INDEX photos_paired ON photos (primary_id) WHERE primary_id IS NOT NULL;
CREATE INDEX photos_by_folder ON photos (folder_id, missing, primary_id);
CREATE INDEX photos_by_content ON photos (content);
CREATE INDEX photos_by_name ON photos (name_order);
CREATE INDEX decisions_by_tag ON decisions (tag_id, yes, photo_id);
CREATE INDEX file_keywords_by_tag ON file_keywords (tag_id, photo_id);
CREATE INDEX suggestions_by_tag ON suggestions (tag_id, photo_id, score);
CREATE INDEX ix_problems_root_id ON problems (root_id);
CREATE INDEX ix_problems_photo_id ON problems (photo_id);
CREATE INDEX ix_removed_photos_former_id ON removed_photos (former_id);
CREATE INDEX ix_uncertain_matches_source_id ON uncertain_matches (source_id);
CREATE TRIGGER version_decisions_insert AFTER INSERT ON decisions BEGIN INSERT INTO block_versions VALUES (NEW.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_decisions_delete AFTER DELETE ON decisions BEGIN INSERT INTO block_versions VALUES (OLD.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_decisions_update AFTER UPDATE ON decisions BEGIN INSERT INTO block_versions VALUES (OLD.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; INSERT INTO block_versions VALUES (NEW.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_file_keywords_insert AFTER INSERT ON file_keywords BEGIN INSERT INTO block_versions VALUES (coalesce((SELECT primary_id FROM photos WHERE id = NEW.photo_id), NEW.photo_id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_file_keywords_delete AFTER DELETE ON file_keywords BEGIN INSERT INTO block_versions VALUES (coalesce((SELECT primary_id FROM photos WHERE id = OLD.photo_id), OLD.photo_id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_file_keywords_update AFTER UPDATE ON file_keywords BEGIN INSERT INTO block_versions VALUES (coalesce((SELECT primary_id FROM photos WHERE id = OLD.photo_id), OLD.photo_id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; INSERT INTO block_versions VALUES (coalesce((SELECT primary_id FROM photos WHERE id = NEW.photo_id), NEW.photo_id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_suggestions_insert AFTER INSERT ON suggestions BEGIN INSERT INTO block_versions VALUES (NEW.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_suggestions_delete AFTER DELETE ON suggestions BEGIN INSERT INTO block_versions VALUES (OLD.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_suggestions_update AFTER UPDATE ON suggestions BEGIN INSERT INTO block_versions VALUES (OLD.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; INSERT INTO block_versions VALUES (NEW.photo_id >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_photos_delete AFTER DELETE ON photos BEGIN INSERT INTO block_versions VALUES (coalesce(OLD.primary_id, OLD.id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE TRIGGER version_photos_update AFTER UPDATE OF primary_id ON photos BEGIN INSERT INTO block_versions VALUES (coalesce(OLD.primary_id, OLD.id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; INSERT INTO block_versions VALUES (coalesce(NEW.primary_id, NEW.id) >> 11, random()) ON CONFLICT DO UPDATE SET version = excluded.version; END;
CREATE INDEX photo_metadata_by_rating ON photo_metadata (rating) WHERE rating IS NOT NULL;
CREATE INDEX photo_metadata_by_flag ON photo_metadata (flag) WHERE flag IS NOT NULL;
CREATE INDEX photo_metadata_by_label ON photo_metadata (label) WHERE label IS NOT NULL;
CREATE INDEX photo_metadata_by_camera ON photo_metadata (camera) WHERE camera IS NOT NULL;
CREATE INDEX photo_metadata_by_lens ON photo_metadata (lens) WHERE lens IS NOT NULL;
CREATE INDEX photo_places_by_place ON photo_places (place_id);
CREATE TRIGGER best_suggestions_INSERT AFTER INSERT ON suggestions BEGIN
INSERT INTO best_suggestions VALUES (NEW.photo_id, NEW.tag_id, NEW.score)
ON CONFLICT DO UPDATE SET tag_id = NEW.tag_id, score = NEW.score WHERE score < NEW.score; END;
CREATE TRIGGER best_suggestions_DELETE AFTER DELETE ON suggestions WHEN OLD.tag_id = (SELECT tag_id FROM best_suggestions WHERE photo_id = OLD.photo_id) BEGIN
DELETE FROM best_suggestions WHERE photo_id IN (OLD.photo_id);
INSERT INTO best_suggestions SELECT photo_id, tag_id, max(score) FROM suggestions
WHERE photo_id IN (OLD.photo_id) GROUP BY photo_id; END;
CREATE TRIGGER best_suggestions_UPDATE AFTER UPDATE ON suggestions BEGIN
DELETE FROM best_suggestions WHERE photo_id IN (OLD.photo_id, NEW.photo_id);
INSERT INTO best_suggestions SELECT photo_id, tag_id, max(score) FROM suggestions
WHERE photo_id IN (OLD.photo_id, NEW.photo_id) GROUP BY photo_id; END;
CREATE INDEX ix_live_photo_identifiers_identifier ON live_photo_identifiers (identifier);
CREATE INDEX ix_faces_photo_id ON faces (photo_id);
CREATE INDEX ix_face_decisions_tag_id ON face_decisions (tag_id);
CREATE INDEX ix_face_rejections_tag_id ON face_rejections (tag_id);
CREATE INDEX ix_file_faces_tag_id ON file_faces (tag_id);
CREATE INDEX ix_face_labels_runner_up_id ON face_labels (runner_up_id);
CREATE INDEX face_labels_by_tag ON face_labels (tag_id, source, confidence);
CREATE INDEX face_labels_by_source ON face_labels (source, tag_id);
CREATE INDEX undo_rows_by_photo ON undo_rows (CAST(substr("key", 2) AS INTEGER)) WHERE table_name IN ('decisions', 'reviews', 'metadata_decisions', 'face_decisions', 'face_rejections');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tags',16);
INSERT INTO "sqlite_sequence" VALUES('roots',1);
INSERT INTO "sqlite_sequence" VALUES('folders',3);
INSERT INTO "sqlite_sequence" VALUES('photos',3);
INSERT INTO "sqlite_sequence" VALUES('undo_steps',5);
COMMIT;
